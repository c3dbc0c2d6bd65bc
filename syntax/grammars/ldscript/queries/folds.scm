[(memory) (sections) (segments) (versions) (version) (overlay) (output_section) (comment)] @fold
