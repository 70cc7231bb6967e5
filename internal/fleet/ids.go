package fleet

import (
	"strconv"
	"strings"
)

// TaskID is a task's number, from 1. In JSON it is a string.
type TaskID int64

// ParseTaskID reads an id such as "12".
func ParseTaskID(s string) (TaskID, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if gate, notGate := ParseGateID(s); err != nil && notGate == nil {
		return 0, Invalid.Errorf("%s is a gate, and not a task", gate).Try("`midwatch gate list` shows its tasks, and how to answer it")
	}
	if err != nil || n < 1 {
		return 0, Invalid.Errorf("%q is not a task id", s).Try("task ids are numbers such as 12; `midwatch ls --all` lists them")
	}
	return TaskID(n), nil
}

func (id TaskID) String() string { return strconv.FormatInt(int64(id), 10) }

// MarshalText implements encoding.TextMarshaler.
func (id TaskID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *TaskID) UnmarshalText(b []byte) (err error) {
	*id, err = ParseTaskID(string(b))
	return err
}

// RunID names a task's nth run, as "12.3". A run that lands the task's work is not an attempt at the
// task, so landings are counted apart, with negative numbers: number -1 is "12.L1".
type RunID struct {
	Task   TaskID
	Number int
}

// Lands reports whether the run is a landing.
func (id RunID) Lands() bool { return id.Number < 0 }

// Name is the part of the id that follows the task's.
func (id RunID) Name() string { return strings.Replace(strconv.Itoa(id.Number), "-", "L", 1) }

// ParseRunID reads an id such as "12.3".
func ParseRunID(s string) (RunID, error) {
	task, number, _ := strings.Cut(s, ".")
	id, taskErr := ParseTaskID(task)
	number, lands := strings.CutPrefix(strings.ToUpper(number), "L")
	n, err := strconv.Atoi(number)
	if taskErr != nil || err != nil || n < 1 {
		return RunID{}, Invalid.Errorf("%q is not a run id", s).Try("the third run of task 12 is 12.3")
	}
	if lands {
		n = -n
	}
	return RunID{id, n}, nil
}

func (id RunID) String() string { return id.Task.String() + "." + id.Name() }

// MarshalText implements encoding.TextMarshaler.
func (id RunID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *RunID) UnmarshalText(b []byte) (err error) {
	*id, err = ParseRunID(string(b))
	return err
}

// GateID is a gate's number, from 1. People see it as "g2", so that it cannot be taken for a task's. In JSON it is Number.
type GateID int64

// ParseGateID reads an id such as "g2" or "2".
func ParseGateID(s string) (GateID, error) {
	n, err := strconv.ParseInt(strings.TrimPrefix(strings.ToLower(s), "g"), 10, 64)
	if err != nil || n < 1 {
		return 0, Invalid.Errorf("%.60q is not a gate's id", s).Try("gates have ids such as g2; `midwatch gate list` lists them")
	}
	return GateID(n), nil
}

func (id GateID) String() string { return "g" + id.Number() }

// Number is the id as programs get it.
func (id GateID) Number() string { return strconv.FormatInt(int64(id), 10) }

// Revision counts the writes to a stored record. Zero means not stored yet.
type Revision int64
