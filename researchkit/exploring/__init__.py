"""`explore`: members search the web, their pages are opened, and the report is written from the claims that hold."""
