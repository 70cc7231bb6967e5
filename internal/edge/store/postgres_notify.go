package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/midwatch/midwatch/internal/base/pg"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Relay uses a shared store's notifications to wake hosts, and to carry what one host has to another
// host that asks for it. So hosts need not reach each other, and output is still never stored.
type Relay struct{ store *Store }

// Relay returns the relay of a shared store.
func (s *Store) Relay() Relay { return Relay{s} }

const (
	// A notification holds under 8000 bytes, and base64 adds a third.
	pieceSize = 5900
	// answerPatience is how long an asker waits for the next piece.
	answerPatience = 10 * time.Second
)

// channel names a host's own notification channel, or with no host the channel that wakes all hosts.
func (r Relay) channel(host string) string {
	return fmt.Sprintf("midwatch_%x", uint64(pg.Key(r.store.id, host)))
}

// wakeHosts has the transaction wake the other hosts when it commits.
func (p *server) wakeHosts(w *writer) {
	if p != nil {
		w.exec(`SELECT pg_notify($1, $2)`, w.store.Relay().channel(""), p.self)
	}
}

// Question asks a host for some of a task's output, or with no Step for its diff.
type Question struct {
	Task   fleet.TaskID `json:"task"`
	Run    int          `json:"run,omitempty"`
	Step   string       `json:"step,omitempty"`
	Stderr bool         `json:"stderr,omitempty"`
	Offset int64        `json:"offset,omitempty"`
	Form   int          `json:"form,omitempty"`
	// Secrets asks for a list of the secrets that are in that output, in place of the output.
	Secrets bool `json:"secrets,omitempty"`

	Reply string `json:"reply"` // the asker's channel
}

// Ending is the last notification of an answer.
type Ending struct {
	Changes fleet.Diffstat  `json:"changes,omitzero"`
	Kind    fleet.ErrorKind `json:"kind,omitempty"`
	Error   string          `json:"error,omitempty"`
}

// Listen calls wake when another process has changed the store, or may have, and calls
// asked for each question to a host. It outlasts any failure, and ends with ctx.
func (r Relay) Listen(ctx context.Context, host string, wake func(), asked func(Question)) {
	for ctx.Err() == nil {
		_ = r.listen(ctx, host, wake, asked) // The daemon's cycles go on meanwhile, and report what is wrong.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (r Relay) listen(ctx context.Context, host string, wake func(), asked func(Question)) error {
	conn, err := pgx.ConnectConfig(ctx, r.store.server.config.ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.PgConn().Conn().Close() }()
	for {
		// Subscribing again after each silence proves that the connection lives.
		bounded, cancel := context.WithTimeout(ctx, answerPatience)
		_, err := conn.Exec(bounded, `LISTEN `+r.channel("")+`; LISTEN `+r.channel(host))
		cancel()
		if err != nil {
			return err
		}
		wake()
		for {
			n, err := nextNotification(ctx, conn)
			if err != nil {
				break
			}
			var q Question
			switch {
			case n.Channel == r.channel(host) && json.Unmarshal([]byte(n.Payload), &q) == nil:
				asked(q)
			case n.Payload != r.store.server.self:
				wake()
			}
		}
	}
}

// nextNotification waits for at most answerPatience.
func nextNotification(ctx context.Context, conn *pgx.Conn) (*pgconn.Notification, error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	return conn.WaitForNotification(ctx)
}

// Ask puts a question to a host's daemon, and writes its answer to w.
func (r Relay) Ask(ctx context.Context, host string, q Question, w io.Writer) (end Ending, err error) {
	q.Reply = r.channel(rand.Text())
	question, err := json.Marshal(q)
	if err != nil {
		return end, err
	}
	conn, err := r.store.conn(ctx)
	if err != nil {
		return end, err
	}
	defer func() {
		if err != nil { // More of the answer may be on its way.
			discard(conn)
		}
		_ = conn.Close()
	}()
	exec := func(query string, args ...any) error {
		bounded, cancel := r.store.dialect.bound(ctx)
		defer cancel()
		_, err := conn.ExecContext(bounded, query, args...)
		return r.store.failure(ctx, err)
	}
	if err := exec(`LISTEN ` + q.Reply); err != nil {
		return end, err
	}
	if err := exec(`SELECT pg_notify($1, $2)`, r.channel(host), string(question)); err != nil {
		return end, err
	}
	err = native(conn, func(c *pgx.Conn) error { return receive(ctx, c, w, &end) })
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return end, fleet.Failure.Errorf("the host %s does not answer", host).Try("`midwatch hosts` says how it stands")
	}
	if err != nil {
		return end, err
	}
	if err := exec(`UNLISTEN *`); err != nil {
		return end, err
	}
	if end.Error != "" {
		return end, end.Kind.Errorf("on the host %s: %s", host, end.Error)
	}
	return end, nil
}

func notification(channel, payload string) statement {
	return statement{query: `SELECT pg_notify($1, $2)`, args: []any{channel, payload}}
}

func receive(ctx context.Context, conn *pgx.Conn, w io.Writer, end *Ending) error {
	for {
		n, err := nextNotification(ctx, conn)
		if err != nil {
			return err
		}
		if strings.HasPrefix(n.Payload, "{") {
			return json.Unmarshal([]byte(n.Payload), end)
		}
		_, piece, _ := strings.Cut(n.Payload, " ")
		if _, err := io.Copy(w, base64.NewDecoder(base64.StdEncoding, strings.NewReader(piece))); err != nil {
			return err
		}
	}
}

// Answer sends an asker what write produces.
func (r Relay) Answer(ctx context.Context, q Question, write func(io.Writer) (fleet.Diffstat, error)) error {
	pieces := bufio.NewWriterSize(answerWriter{ctx, r.store, q.Reply}, 64*pieceSize)
	var end Ending
	var writeErr error
	if end.Changes, writeErr = write(pieces); writeErr != nil {
		end.Kind, _ = fleet.Explain(writeErr)
		end.Error = text.Line(writeErr.Error(), 1000)
	}
	last, err := json.Marshal(end)
	if err = errors.Join(err, pieces.Flush()); err != nil {
		return err
	}
	return r.store.transact(ctx, func(w *writer) { w.queue(notification(q.Reply, string(last))) })
}

// answerWriter sends what is written to it as notifications on an asker's channel.
type answerWriter struct {
	ctx     context.Context
	store   *Store
	channel string
}

func (a answerWriter) Write(data []byte) (int, error) {
	return len(data), a.store.transact(a.ctx, func(w *writer) {
		// Each piece is numbered, since the server drops a notification that repeats another in its transaction.
		for at := 0; at < len(data); at += pieceSize {
			piece := base64.StdEncoding.EncodeToString(data[at:min(at+pieceSize, len(data))])
			w.queue(notification(a.channel, fmt.Sprint(at, " ", piece)))
		}
	})
}
