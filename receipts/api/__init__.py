"""The routes of chat, credit, receipts and the log."""
