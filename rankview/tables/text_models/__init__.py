"""Features that pretrained text models compute, and their cache on disk."""
