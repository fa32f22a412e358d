"""How clear a record's membership is. Arrays hold a tier as its place in TIERS."""

TIERS = ("clear", "sub-clear", "fuzzy")
CLEAR, SUB_CLEAR, FUZZY = range(3)
