"""What people read and keep of a result: sentences, tables, figures, the report and the saved folder."""
