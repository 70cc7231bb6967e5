package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// To add a call, declare the fields that it reads, and pass a resource to get, post or list. The server
// sees to the token, the bounds, the pages and the errors.

// resource is an address under a server's API.
type resource struct {
	path  string // escaped
	query url.Values
	field string // the field that holds a list's items, if its pages are objects
	// unversioned puts the path beside an API whose address ends in /v3, as that of GitHub Enterprise Server does.
	unversioned bool
}

// where adds a parameter to the query, unless the value is empty.
func (r resource) where(key, value string) resource {
	query := url.Values{}
	maps.Copy(query, r.query)
	query.Del(key)
	if value != "" {
		query.Set(key, value)
	}
	r.query = query
	return r
}

// under says that each page of a list is an object, with the items in a field.
func (r resource) under(field string) resource {
	r.field = field
	return r
}

func get[T any](ctx context.Context, s *server, r resource) (answer T, err error) {
	_, err = s.send(ctx, http.MethodGet, r, nil, &answer)
	return answer, err
}

// post sends body as JSON, unless it is nil.
func post[T any](ctx context.Context, s *server, r resource, body any) (answer T, err error) {
	_, err = s.send(ctx, http.MethodPost, r, body, &answer)
	return answer, err
}

// do makes a change whose answer is of no use.
func (s *server) do(ctx context.Context, method string, r resource, body any) error {
	_, err := s.send(ctx, method, r, body, nil)
	return err
}

// list reads a list to its end, and converts its items.
func list[From, To any](ctx context.Context, s *server, r resource, convert func(From) To) (all []To, err error) {
	for items, err := range pages[From](ctx, s, r) {
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			all = append(all, convert(item))
		}
	}
	return all, nil
}

// find returns the first item that matches, among the first pages of a list that begins with the newest.
func find[T any](ctx context.Context, s *server, r resource, matches func(T) bool) (item T, found bool, err error) {
	pagesLeft := 10
	for items, err := range pages[T](ctx, s, r) {
		if err != nil {
			return item, false, err
		}
		if i := slices.IndexFunc(items, matches); i >= 0 {
			return items[i], true, nil
		}
		pagesLeft--
		if pagesLeft == 0 {
			break
		}
	}
	return item, false, nil
}

func itself[T any](v T) T { return v }

// pages yields a list a page at a time, for a caller that may stop early. An error ends the sequence.
func pages[T any](ctx context.Context, s *server, r resource) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		page := s.paging.first(r)
		for range maxPages {
			items, header, err := readPage[T](ctx, s, page)
			if !yield(items, err) || err != nil {
				return
			}
			var more bool
			if page, more = s.paging.next(page, header, len(items)); !more {
				return
			}
		}
		yield(nil, s.errorf(Unavailable, "a list from %s has over %d pages", s.url.Host, maxPages))
	}
}

func readPage[T any](ctx context.Context, s *server, page resource) (items []T, header http.Header, err error) {
	var sent []*T
	if header, err = s.send(ctx, http.MethodGet, page, nil, &sent); err != nil {
		return nil, nil, err
	}
	for _, item := range sent {
		if item != nil {
			items = append(items, *item)
		}
	}
	return items, header, nil
}

// send makes one request. Its body and its answer are JSON, and either may be nil.
func (s *server) send(ctx context.Context, method string, r resource, body, answer any) (http.Header, error) {
	req, err := s.newRequest(ctx, method, r, body)
	if err != nil {
		return nil, s.explain(err)
	}
	resp, err := s.client().Do(req)
	if err != nil {
		return nil, s.explain(err)
	}
	defer resp.Body.Close()
	if answer != nil {
		err = decode(resp.Body, r.field, answer)
	}
	return resp.Header, s.explain(err)
}

func (s *server) newRequest(ctx context.Context, method string, r resource, body any) (*http.Request, error) {
	address := strings.TrimSuffix(s.url.String(), "/")
	if r.unversioned {
		address = strings.TrimSuffix(address, "/v3")
	}
	address += r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	var content io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, method, address, content)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, s.header)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

// decode reads JSON, or one field of it. An absent field leaves the answer as it is.
func decode(from io.Reader, field string, answer any) error {
	var whole json.RawMessage
	if err := json.NewDecoder(from).Decode(&whole); err != nil {
		return err
	}
	if field == "" || whole[0] == '[' { // Forgejo sends some lists bare that Gitea wraps.
		return json.Unmarshal(whole, answer)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(whole, &fields); err != nil || fields[field] == nil {
		return err
	}
	return json.Unmarshal(fields[field], answer)
}
