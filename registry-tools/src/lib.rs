//! Packages and signed indexes.
