package fleet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Ballot is the record of the buttons that one channel's message has for a gate.
//
// A button carries a random token, and the ballot has only that token's digest. So whoever got the message can answer,
// and whoever reads the store cannot.
type Ballot struct {
	ID      string   `json:"-"` // random, and the start of each token
	Rev     Revision `json:"-"`
	Gate    GateID   `json:"gate"`
	Channel string   `json:"channel"`
	Edition Edition  `json:"edition"`
	Digests []string `json:"digests"` // of the tokens, in the order of the gate's options

	// Posted is the channel's own name for the message. It is empty until the channel has taken that.
	Posted string `json:"posted,omitempty"`
	// Presses has the ids of the presses that were dealt with. The first one uses up all the buttons.
	Presses []string `json:"presses,omitempty"`
	// RetiredAt is when the message was replaced by one that says what became of its gate.
	RetiredAt time.Time `json:"retired_at,omitzero"`
}

// Edition tells a gate as a person was shown it from the same gate with another question, or with other work behind it.
type Edition struct {
	Digest string `json:"digest"`
	// Tip is where the branch of the gate's task stood. It is empty on a host that cannot tell.
	Tip string `json:"tip,omitempty"`
}

// Matches reports whether nothing is known to differ.
func (e Edition) Matches(other Edition) bool {
	return e.Digest == other.Digest && (e.Tip == other.Tip || e.Tip == "" || other.Tip == "")
}

// AddButton gives the gate's next option a button, and returns its token.
func (b *Ballot) AddButton(secret string) string {
	token := b.ID + "." + secret
	b.Digests = append(b.Digests, tokenDigest(token))
	return token
}

// Choice returns which of the gate's options a token stands for, or -1.
func (b Ballot) Choice(token string) int { return slices.Index(b.Digests, tokenDigest(token)) }

// Used reports whether one of the buttons has been pressed.
func (b Ballot) Used() bool { return len(b.Presses) > 0 }

func tokenDigest(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// Press is what a channel reports of a button. Its token may be anything, since anybody may have sent it.
type Press struct {
	ID      string // the same if the channel reports the press again
	Channel string
	Token   string
	Who     string // for the log
	Posted  string // as in Ballot, if the channel says
}

// Ballot returns the id of the ballot that the token claims to be from.
func (p Press) Ballot() string {
	id, _, _ := strings.Cut(p.Token, ".")
	return id
}
