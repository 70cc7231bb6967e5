package forge

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
)

// paging is how one kind of server divides its lists.
type paging interface {
	first(list resource) resource
	// next is given the page that was just read, with its header and its number of items.
	next(page resource, header http.Header, items int) (following resource, more bool)
}

// byLinks is GitHub's paging. Only the number or the cursor is taken from a link, never its address.
type byLinks struct{}

func (byLinks) first(list resource) resource { return list.where("per_page", "100") }

func (byLinks) next(page resource, header http.Header, _ int) (resource, bool) {
	link := nextLink(header)
	number, cursor := link.Get("page"), link.Get("after")
	return page.where("page", number).where("after", cursor), number != "" || cursor != ""
}

// untilEmpty is the paging of Gitea and Woodpecker. Not every list has links, and a short page proves
// nothing, since the server caps their size silently.
type untilEmpty struct {
	sizeKey string // the parameter for a page's size
}

func (p untilEmpty) first(list resource) resource {
	return list.where(p.sizeKey, "50").where("page", "1")
}

func (untilEmpty) next(page resource, header http.Header, items int) (resource, bool) {
	number, _ := strconv.Atoi(page.query.Get("page"))
	last := header.Get("Link") != "" && nextLink(header).Get("page") == ""
	return page.where("page", strconv.Itoa(number+1)), items > 0 && !last
}

var linkToNext = text.Pattern(`<([^>]*)>[^<]*;\s*rel="next"`)

// nextLink returns the query of the link to the next page, which is empty if there is no such link.
func nextLink(header http.Header) url.Values {
	match := linkToNext().FindStringSubmatch(header.Get("Link"))
	if match == nil {
		return nil
	}
	_, rawQuery, _ := strings.Cut(match[1], "?")
	query, _ := url.ParseQuery(rawQuery) // What can be read of it will do.
	return query
}
