package view

// Each converts records to their views. It never returns nil, so that an empty list is [] in JSON.
func Each[T, V any](records []T, view func(T) V) []V {
	all := make([]V, len(records))
	for i, record := range records {
		all[i] = view(record)
	}
	return all
}

// listed copies a list, so that an empty one is [] in JSON.
func listed[T any](items []T) []T { return append([]T{}, items...) }

// optional makes a zero value null in JSON.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
