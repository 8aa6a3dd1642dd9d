"""What turns specimens into named outputs, with units and bounds."""
