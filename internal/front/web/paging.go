package web

import (
	"cmp"
	"strconv"
)

const (
	usualPage   = 100
	largestPage = 1000
)

// paging is the part of a query that asks for a page.
type paging struct {
	Cursor int64 `json:"cursor,omitempty" doc:"the last page's next"`
	Limit  int   `json:"limit,omitempty" doc:"100 by default, and never more than 1000"`
}

func (p paging) size() int { return min(cmp.Or(p.Limit, usualPage), largestPage) }

// page is part of a list.
type page[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next" doc:"the cursor of the next page, or null if this is the last"`
}

// pageOf takes the items from the cursor on, with one more than a page if there are that many.
func pageOf[T any](p paging, items []T, cursor func(T) string) page[T] {
	if len(items) <= p.size() {
		return page[T]{Items: items}
	}
	return page[T]{items[:p.size()], new(cursor(items[p.size()-1]))}
}

// pageFrom takes a whole list, in which the cursor is a position.
func pageFrom[T any](p paging, all []T) page[T] {
	from := min(p.Cursor, int64(len(all)))
	return pageOf(p, all[from:], func(T) string { return strconv.FormatInt(from+int64(p.size()), 10) })
}
