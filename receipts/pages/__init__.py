"""The portal's pages of credit, tokens and receipts."""
