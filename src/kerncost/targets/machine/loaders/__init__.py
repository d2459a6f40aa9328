"""Ways to boot a real machine once into something other than its default."""
