package config

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	sectionStore = "store"
	// EnvStoreURL is the variable that sets store.url.
	EnvStoreURL = "MIDWATCH_STORE_URL"

	shortestLease = time.Second
)

// Store is the section [store].
type Store struct {
	URL   string // with none, the store is in the state folder
	Lease time.Duration
}

func (s *Store) settings() []Setting {
	return []Setting{
		{"url", "the PostgreSQL database that hosts share", database{&s.URL}},
		{"lease", "how long this host's runs go on without that database", duration{&s.Lease}},
	}
}

// Tenure returns the times of the host's lease.
func (s Store) Tenure() fleet.Tenure { return fleet.Tenure(s.Lease) }

// database is an address that may hold a password. The password is never shown.
type database struct{ field *string }

func (database) Kind() string { return "string" }
func (v database) Get() any   { return ShowStore(*v.field) }
func (v database) set(in Input) error {
	return parse(v.field, in, func(s string) (string, error) {
		s = strings.TrimSpace(s)
		if s == "" {
			return "", nil
		}
		return s, CheckStore(s)
	})
}

// CheckStore refuses what is not the address of a PostgreSQL database. Its error does not quote the address.
func CheckStore(address string) error {
	if !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return errors.New("it takes an address such as postgres://USER:PASSWORD@HOST/DATABASE")
	}
	if u, err := url.Parse(address); err != nil || strings.Contains(u.Path, "@") || strings.Contains(address, "#") {
		return errors.New("it is no valid address; in a password, write such characters as / ? # and % with percent signs, as in %2F")
	}
	return nil
}

// ShowStore returns a database's address with no password, and only the options that say where it is.
func ShowStore(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "postgres://…"
	}
	var where []string
	for _, option := range []string{"host", "port", "search_path"} {
		if value := u.Query().Get(option); value != "" {
			where = append(where, option+"="+value)
		}
	}
	u.RawQuery = strings.Join(where, "&")
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	return u.String()
}

// RefusesStore reports whether an error of Load is about anything in [store].
func RefusesStore(err error) bool {
	refused, ok := errors.AsType[keyError](err)
	return ok && strings.HasPrefix(refused.key, sectionStore+".")
}

func (c *Config) checkHost() error {
	if c.Store.Lease < shortestLease {
		return c.Source("store.lease").Blame(keyError{"store.lease", errors.New("store.lease: the least is 1s")})
	}
	for _, label := range c.Host.Labels {
		if err := CheckName("a label", label); err != nil {
			return c.Source("host.labels").Blame(err)
		}
	}
	if c.Host.Name == "" {
		return nil
	}
	return c.Source("host.name").Blame(CheckName("a host", c.Host.Name))
}
