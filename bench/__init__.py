"""vkf_pg through SQL, beside its peers in the same run. See `make bench ARGS=--help`."""
