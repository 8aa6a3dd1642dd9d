"""Creeping flow through the pores of an image, on a staggered grid."""
