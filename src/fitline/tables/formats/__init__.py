"""Workbooks, Parquet, statistical packages' files and archives."""
