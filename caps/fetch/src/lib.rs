//! HTTP for plugins, within their network rules.
