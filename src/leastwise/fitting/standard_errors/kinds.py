"""The families that the kinds of standard error fall into."""

CLUSTERED = ("cluster", "cr3")
SERIAL = ("hac", "driscoll-kraay")
NEED_LEVERAGES = ("hc2", "hc3")

# The kinds that "auto" chooses among, from the one that assumes most about the noise.
BY_CAUTION = ("classical", "hc0", "hc1", "hc3", "cluster", "cr3", "hac")

MOST_WAYS = 3  # of clustering: each further one doubles the sums that are kept
