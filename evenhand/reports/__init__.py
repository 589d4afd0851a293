"""A result as sentences, charts and tables: in a page, a workbook or a terminal."""
