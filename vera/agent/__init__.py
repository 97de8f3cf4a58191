"""The one turn loop, and the session that front ends drive."""
