"""The formula language: its parser, its terms and the learned coding of columns."""
