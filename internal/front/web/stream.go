package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	streamLook = 200 * time.Millisecond
	// keepAlive is shorter than the time after which proxies drop a silent connection.
	keepAlive = 15 * time.Second
	// writePatience ends the stream of a client that has stopped reading.
	writePatience = time.Minute
)

// feed is what a stream carries. An id, if there is one, is where to resume.
type feed[Out any] struct {
	from string // the id that it begins after
	// next sends what is new since it was last called.
	next func(send func(id string, item Out) error) error
}

// stream makes a route for server-sent events. It ends with its client, the server, or its token.
func stream[In, Out any](path, name, summary string, open func(call, In) (feed[Out], error)) route {
	r := newRoute[In, Out](http.MethodGet, path, name, summary)
	r.streams = true
	r.serve = func(c call, w http.ResponseWriter) error {
		var end context.CancelFunc
		c.ctx, end = context.WithCancel(c.ctx)
		defer end()
		defer context.AfterFunc(c.server.streams, end)()
		in, err := readQuery[In](c.http)
		if err != nil {
			return err
		}
		items, err := open(c, in)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		if err := pump(c, w, items); err != nil && c.ctx.Err() == nil {
			c.server.options.Log.Error("a stream has broken off", "route", path, "error", err)
		}
		return nil
	}
	return r
}

func pump[Out any](c call, w http.ResponseWriter, items feed[Out]) error {
	control := http.NewResponseController(w)
	var wrote time.Time
	write := func(message string) error {
		wrote = time.Now()
		_ = control.SetWriteDeadline(wrote.Add(writePatience))
		_, err := fmt.Fprint(w, message, "\n\n")
		return err
	}
	if items.from != "" { // A client that loses the stream before its first event can resume too.
		if err := write("id: " + items.from); err != nil {
			return err
		}
	}
	for c.http.Method == http.MethodGet && c.server.scopeOf(c.http) != "" {
		err := items.next(func(id string, item Out) error {
			data, err := json.Marshal(item) // The JSON has no line break, which would end the event.
			if err != nil {
				return err
			}
			if id != "" {
				id = "id: " + id + "\n"
			}
			return write(id + "data: " + string(data))
		})
		if err == nil && time.Since(wrote) > keepAlive {
			err = write(":")
		}
		if err := cmp.Or(err, control.Flush()); err != nil {
			return err
		}
		select {
		case <-c.ctx.Done():
			return nil
		case <-time.After(streamLook):
		}
	}
	return nil
}
