// Package request has one type for each operation that takes more than an id. Every front end fills the same type:
// the command line binds its flags to the fields, and the HTTP API, MCP and task files go by their JSON names.
//
// The tags are therefore public. A field's `json` tag is its name in the API and in a task file, its `doc` tag goes
// into the OpenAPI document, and `json:"-"` marks what a front end takes from elsewhere, such as a route's path.
// What is stored of a request does not depend on these types: see stored_digest.go.
package request

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Duration is written as in the settings: 90s, 1h30m, 2d.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(word []byte) error {
	parsed, err := units.ParseDuration(string(word))
	if err != nil {
		return fleet.Invalid.Errorf("%w", err)
	}
	*d = Duration(parsed)
	return nil
}

// Given returns the duration, or nil if the request leaves it out.
func (d *Duration) Given() *time.Duration { return (*time.Duration)(d) }

// Settings are keys of [task], each with the words that its flag would be given.
type Settings map[string][]string

// Flags returns the settings as the top layer of a configuration.
func (s Settings) Flags() config.Flags { return config.Flags(s) }

// UnmarshalJSON implements json.Unmarshaler. A key whose value is null counts as not given.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var given map[string]settingValue
	if err := json.Unmarshal(data, &given); err != nil {
		return err
	}
	if *s == nil {
		*s = Settings{}
	}
	for key, words := range given {
		if words != nil {
			(*s)[key] = words
		}
	}
	return nil
}

// settingValue is a string, a number or a boolean, or a list of strings.
type settingValue []string

func (v *settingValue) UnmarshalJSON(data []byte) error {
	var word string
	switch {
	case json.Unmarshal(data, (*[]string)(v)) == nil:
		return nil
	case json.Unmarshal(data, &word) == nil:
	case data[0] == '{' || data[0] == '[':
		return fleet.Invalid.Errorf("a setting is a string, a number, a boolean or a list of strings")
	default:
		word = string(data)
	}
	*v = settingValue{word}
	return nil
}

// Distinct drops repeated ids, and keeps the order of the rest.
func Distinct(ids []fleet.TaskID) []fleet.TaskID {
	seen := map[fleet.TaskID]bool{}
	return slices.DeleteFunc(slices.Clone(ids), func(id fleet.TaskID) bool {
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}
