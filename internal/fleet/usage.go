package fleet

// Usage is what a model was paid. Nil is unknown, which is not zero.
type Usage struct {
	Tokens  *int64   `json:"tokens,omitempty"`
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// Plus adds what is known of u and v.
func (u Usage) Plus(v Usage) Usage {
	return Usage{Tokens: plus(u.Tokens, v.Tokens), CostUSD: plus(u.CostUSD, v.CostUSD)}
}

// Since turns a running total into what was used after an earlier one.
func (u Usage) Since(earlier Usage) Usage {
	return Usage{Tokens: since(u.Tokens, earlier.Tokens), CostUSD: since(u.CostUSD, earlier.CostUSD)}
}

// Known returns what is known to have been used, which may be less than what was.
func (u Usage) Known() (tokens int64, costUSD float64) {
	if u.Tokens != nil {
		tokens = *u.Tokens
	}
	if u.CostUSD != nil {
		costUSD = *u.CostUSD
	}
	return tokens, costUSD
}

// Equal reports whether u and v know the same.
func (u Usage) Equal(v Usage) bool { return same(u.Tokens, v.Tokens) && same(u.CostUSD, v.CostUSD) }

func same[N int64 | float64](a, b *N) bool { return a == b || a != nil && b != nil && *a == *b }

func plus[N int64 | float64](a, b *N) *N {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(*a + *b)
}

func since[N int64 | float64](total, earlier *N) *N {
	if total == nil || earlier == nil {
		return total
	}
	return new(max(*total-*earlier, 0))
}
