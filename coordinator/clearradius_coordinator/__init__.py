"""The coordinator: it links pseudonyms and relays sealed parts, and can read neither."""
