"""Everything that needs JAX."""
