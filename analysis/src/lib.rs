//! The workspace: programs, caches and editor queries.
