package home

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"

	"github.com/midwatch/midwatch/internal/base/files"
)

// sealing is the scope of the key that tags are made with. It grants nothing.
const sealing Scope = "sealing"

// Sealed is where a state folder keeps the secrets that are written in tasks' prompts and commands.
type Sealed struct{ Dir Dir }

// Put keeps a secret, and returns the tag that the store has in its place.
// One value always gets the same tag, from which it cannot be guessed.
func (s Sealed) Put(ctx context.Context, value string) (tag string, err error) {
	d := s.Dir
	key, err := d.Token(ctx, sealing, false)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(value))
	tag = hex.EncodeToString(mac.Sum(nil)[:12])
	if path := d.path("sealed", tag); !files.Exists(path) {
		if err := os.MkdirAll(d.path("sealed"), 0o700); err != nil {
			return "", err
		}
		err = files.Write(path, []byte(value))
	}
	return tag, err
}

// Get returns the secret that has a tag.
func (s Sealed) Get(tag string) (string, error) {
	value, err := os.ReadFile(s.Dir.path("sealed", tag))
	return string(value), err
}

// Tags lists the secrets that are kept.
func (s Sealed) Tags() (tags []string) {
	entries, _ := os.ReadDir(s.Dir.path("sealed")) // Absent until the first is put.
	for _, entry := range entries {
		tags = append(tags, entry.Name())
	}
	return tags
}

// Remove deletes the secret that has a tag.
func (s Sealed) Remove(tag string) error { return files.Remove(s.Dir.path("sealed", tag)) }
