package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
)

// Value is a typed field that can be set from text.
type Value interface {
	// Kind names the type, as help texts show it.
	Kind() string
	// Get returns a string, a number, a bool or a []string.
	Get() any
	set(Input) error
}

// Input is a value as a user wrote it: one word, or a list of them.
type Input struct {
	Words []string
	List  bool
	// Bare is true for a value that stands in a file without quotes, such as a number or a boolean.
	Bare bool
}

// parse sets a field to what read makes of an input of one word. An error leaves the field as it was.
func parse[T any](field *T, in Input, read func(string) (T, error)) error {
	if in.List {
		return errors.New("it takes one value, not a list")
	}
	value, err := read(in.Words[0])
	if err != nil {
		return err
	}
	*field = value
	return nil
}

// Text binds a field that takes text.
func Text(field *string) Value { return word{field} }

// Scalar is Text that may also be written as a number or a boolean.
func Scalar(field *string) Value { return scalar{word{field}} }

// List binds a field that takes a list of text.
func List(field *[]string) Value { return list{field} }

// Switch binds a field that takes true or false.
func Switch(field *bool) Value { return boolean{field} }

// Duration binds a field that takes a duration.
func Duration(field *time.Duration) Value { return duration{field} }

type scalar struct{ word }

func (v scalar) set(in Input) error { return v.word.set(Input{Words: in.Words, List: in.List}) }

type word struct{ field *string }

func (word) Kind() string { return "string" }
func (v word) Get() any   { return *v.field }
func (v word) set(in Input) error {
	if in.Bare && !in.List {
		return fmt.Errorf("%s is not text; put it in quotes", in.Words[0])
	}
	return parse(v.field, in, func(s string) (string, error) { return s, nil })
}

// KindBool is the Kind of a value whose flag needs none.
const KindBool = "bool"

// KindList is the Kind of a value that a flag sets by being repeated.
const KindList = "list"

// list takes a lone word as a list of one item, and drops blank items.
type list struct{ field *[]string }

func (list) Kind() string { return KindList }
func (v list) Get() any   { return append([]string{}, *v.field...) }
func (v list) set(in Input) error {
	if in.Bare {
		return errors.New(`it takes a list of text in quotes, such as ["one", "two"]`)
	}
	*v.field = nil
	for _, w := range in.Words {
		if strings.TrimSpace(w) != "" {
			*v.field = append(*v.field, w)
		}
	}
	return nil
}

// argv is a list that no shell splits, and in which an empty item counts.
type argv struct{ list }

func (v argv) set(in Input) error {
	if in.Bare || !in.List && strings.Contains(in.Words[0], " ") {
		return errors.New(`it takes a list with one word in each item, such as ["claude", "--flag"]`)
	}
	*v.field = in.Words
	if !in.List && in.Words[0] == "" {
		*v.field = nil
	}
	return nil
}

type count struct{ field *int }

func (count) Kind() string { return "int" }
func (v count) Get() any   { return *v.field }
func (v count) set(in Input) error {
	return parse(v.field, in, func(s string) (int, error) {
		n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 50)
		if err != nil {
			return 0, fmt.Errorf("%q is not a whole number from 0 up", s)
		}
		return int(n), nil
	})
}

type number struct{ field *float64 }

func (number) Kind() string { return "number" }
func (v number) Get() any   { return *v.field }
func (v number) set(in Input) error {
	return parse(v.field, in, func(s string) (float64, error) {
		n, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(s), "$"), 64)
		if inRange := n >= 0 && n < 1e9; err != nil || !inRange {
			return 0, fmt.Errorf("%q is not a number from 0 up, such as 2.5", s)
		}
		return n, nil
	})
}

type boolean struct{ field *bool }

func (boolean) Kind() string { return KindBool }
func (v boolean) Get() any   { return *v.field }
func (v boolean) set(in Input) error {
	return parse(v.field, in, text.ParseSwitch)
}

// negated is a boolean whose field holds its opposite, so that the setting is true by default.
type negated struct{ boolean }

func (v negated) Get() any { return !*v.field }
func (v negated) set(in Input) error {
	err := v.boolean.set(in)
	*v.field = !*v.field
	return err
}

type duration struct{ field *time.Duration }

func (duration) Kind() string         { return "duration" }
func (v duration) Get() any           { return units.Duration(*v.field) }
func (v duration) set(in Input) error { return parse(v.field, in, units.ParseDuration) }

type size struct{ field *units.Size }

func (size) Kind() string         { return "size" }
func (v size) Get() any           { return v.field.String() }
func (v size) set(in Input) error { return parse(v.field, in, units.ParseSize) }

type hours struct{ field *clock.Hours }

func (hours) Kind() string         { return "string" }
func (v hours) Get() any           { return v.field.String() }
func (v hours) set(in Input) error { return parse(v.field, in, clock.ParseHours) }
