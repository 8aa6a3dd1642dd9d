"""What draws a study's specimens. It knows no physics."""
