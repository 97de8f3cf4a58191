"""Model servers, behind the one `Model` protocol."""
