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

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/pg"
	"github.com/midwatch/midwatch/internal/text"
)

// Notifications wake hosts, and carry what one host has to another that asks for
// it. So hosts need no way to each other, and output is still never stored.

const (
	// A notification holds under 8000 bytes, and base64 adds a third.
	pieceSize = 5900
	// answerPatience is how long an asker waits for the next piece.
	answerPatience = 10 * time.Second
)

// channel names a host's own, or with no host the one that wakes all.
func (s *Store) channel(host string) string {
	return fmt.Sprintf("midwatch_%x", uint64(pg.Key(s.id, host)))
}

func (p *server) stir(w *writer) {
	if p != nil {
		w.exec(`SELECT pg_notify($1, $2)`, w.channel(""), p.self)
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

	Reply string `json:"reply"` // the asker's channel
}

// Ending is the last of an answer.
type Ending struct {
	Changes fleet.Diffstat  `json:"changes,omitzero"`
	Kind    fleet.ErrorKind `json:"kind,omitempty"`
	Error   string          `json:"error,omitempty"`
}

// Listen calls wake when another process has changed the store, or may have, and
// asked for each question to a host. It outlasts any failure, and ends with ctx.
func (s *Store) Listen(ctx context.Context, host string, wake func(), asked func(Question)) {
	for ctx.Err() == nil {
		_ = s.listen(ctx, host, wake, asked) // Ticks go on meanwhile, and report what is wrong.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (s *Store) listen(ctx context.Context, host string, wake func(), asked func(Question)) error {
	conn, err := pgx.ConnectConfig(ctx, s.server.config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.PgConn().Conn().Close() }()
	for subscribe := true; ; {
		bounded, cancel := context.WithTimeout(ctx, answerPatience)
		if subscribe { // Again after each silence, which proves that the connection lives.
			_, err = conn.Exec(bounded, `LISTEN `+s.channel("")+`; LISTEN `+s.channel(host))
			cancel()
			if subscribe = false; err != nil {
				return err
			}
			wake()
			continue
		}
		n, err := conn.WaitForNotification(bounded)
		cancel()
		var q Question
		switch {
		case err != nil:
			subscribe = true
		case n.Channel == s.channel(host) && json.Unmarshal([]byte(n.Payload), &q) == nil:
			asked(q)
		case n.Payload != s.server.self:
			wake()
		}
	}
}

// Ask puts a question to a host's daemon, and writes its answer to w.
func (s *Store) Ask(ctx context.Context, host string, q Question, w io.Writer) (end Ending, err error) {
	q.Reply = s.channel(rand.Text())
	question, err := json.Marshal(q)
	if err != nil {
		return end, err
	}
	conn, err := s.conn(ctx)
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
		bounded, cancel := s.bound(ctx)
		defer cancel()
		_, err := conn.ExecContext(bounded, query, args...)
		return s.failure(ctx, err)
	}
	if err = exec(`LISTEN ` + q.Reply); err == nil {
		err = exec(`SELECT pg_notify($1, $2)`, s.channel(host), string(question))
	}
	if err != nil {
		return end, err
	}
	if err = native(conn, func(c *pgx.Conn) error { return receive(ctx, c, w, &end) }); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return end, fleet.Failure.Errorf("the host %s does not answer", host).Try("`midwatch hosts` says how it stands")
	}
	if err == nil {
		err = exec(`UNLISTEN *`)
	}
	if err == nil && end.Error != "" {
		return end, end.Kind.Errorf("on the host %s: %s", host, end.Error)
	}
	return end, err
}

func notification(channel, payload string) statement {
	return statement{query: `SELECT pg_notify($1, $2)`, args: []any{channel, payload}}
}

func receive(ctx context.Context, conn *pgx.Conn, w io.Writer, end *Ending) error {
	for {
		bounded, cancel := context.WithTimeout(ctx, answerPatience)
		n, err := conn.WaitForNotification(bounded)
		cancel()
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
func (s *Store) Answer(ctx context.Context, q Question, write func(io.Writer) (fleet.Diffstat, error)) error {
	pieces := bufio.NewWriterSize(answer{ctx, s, q.Reply}, 64*pieceSize)
	var end Ending
	var failure error
	if end.Changes, failure = write(pieces); failure != nil {
		end.Kind, _ = fleet.Explain(failure)
		end.Error = text.Line(failure.Error(), 1000)
	}
	last, err := json.Marshal(end)
	if err = errors.Join(err, pieces.Flush()); err != nil {
		return err
	}
	return s.transact(ctx, func(w *writer) { w.queue(notification(q.Reply, string(last))) })
}

type answer struct {
	ctx     context.Context
	store   *Store
	channel string
}

func (a answer) Write(data []byte) (int, error) {
	return len(data), a.store.transact(a.ctx, func(w *writer) {
		// Each is numbered, since the server drops a notification that repeats another in its transaction.
		for at := 0; at < len(data); at += pieceSize {
			w.queue(notification(a.channel, fmt.Sprint(at, " ", base64.StdEncoding.EncodeToString(data[at:min(at+pieceSize, len(data))]))))
		}
	})
}
