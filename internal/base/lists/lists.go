// Package lists has the few operations on slices that package slices lacks.
package lists

import (
	"slices"
	"strings"
)

// Map converts each item, in order. No items give nil.
func Map[A, B any](items []A, convert func(A) B) (converted []B) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Join writes each item with format, and puts separator between them.
func Join[T any](items []T, separator string, format func(T) string) string {
	return strings.Join(Map(items, format), separator)
}

// Distinct drops repeats in place, and keeps the order.
func Distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
