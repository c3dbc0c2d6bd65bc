//! Assembly text to a link-graph object with a source map.
