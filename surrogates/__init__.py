"""Cheap stand-ins for expensive models: chaos expansions, transport maps, the filter, networks."""
