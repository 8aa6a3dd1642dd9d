"""What turns outputs into evidence for the filter."""
