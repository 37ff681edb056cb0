"""What the pages and the API for building packs share: lists, forms and history."""
