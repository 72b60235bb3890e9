"""The portal's pages of suites, runs, monitors and skills."""
