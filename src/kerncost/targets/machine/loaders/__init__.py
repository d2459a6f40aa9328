"""The boot loaders, each of which can boot a real machine once into something other than its default."""
