"""Papers: telling duplicates apart, reading PDFs, and finding quotations in them."""
