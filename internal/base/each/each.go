// Package each converts a slice item by item, which package slices does not do.
package each

// Map returns what convert makes of each item, or nil if there are none.
func Map[A, B any](items []A, convert func(A) B) (converted []B) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
