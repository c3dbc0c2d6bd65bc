mod references;
mod support;
