package atelier

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
)

// object is a JSON object with its keys in order and its values as they were spelled.
type object struct {
	keys   []string
	values map[string]json.RawMessage
}

func (o *object) set(key string, value json.RawMessage) {
	if o.values == nil {
		o.values = map[string]json.RawMessage{}
	}
	if o.values[key] == nil {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

func (o *object) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return errors.New("want an object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		o.set(fmt.Sprint(key), value)
	}
	return nil
}

func (o object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o.keys))
	for i, key := range o.keys {
		members[i] = fmt.Appendf(nil, "%s:%s", unescaped(compact(key)), o.values[key])
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// origin is the object that a record was read from. A record declares only the fields
// that we use, and is written back as its origin with the changed fields laid over it.
// So everything else stays as it was, and absent keys stay absent.
type origin struct {
	source object
	read   map[string][]byte // the JSON of each declared field, as it was when the record was read
}

// fields yields a record's declared fields by their keys.
func fields[T any](record *T) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		v := reflect.ValueOf(record).Elem()
		for _, field := range reflect.VisibleFields(v.Type()) {
			if key := field.Tag.Get("json"); key != "" && !yield(key, v.FieldByIndex(field.Index)) {
				return
			}
		}
	}
}

func unmarshal[T any](data []byte, record *T, o *origin) error {
	if err := o.source.UnmarshalJSON(data); err != nil {
		return err
	}
	o.read = map[string][]byte{}
	for key, field := range fields(record) {
		if value := o.source.values[key]; value != nil {
			if err := json.Unmarshal(value, field.Addr().Interface()); err != nil {
				return fmt.Errorf("%s: %w", key, inJSONTerms(err))
			}
		}
		o.read[key] = compact(field.Interface())
	}
	return nil
}

// marshal writes a record over its origin. A new record, which has none, gets only the fields that are set.
func marshal[T any](record *T, o origin) ([]byte, error) {
	out := object{slices.Clone(o.source.keys), maps.Clone(o.source.values)}
	for key, field := range fields(record) {
		if o.read == nil && field.IsZero() {
			continue
		}
		if value := compact(field.Interface()); !bytes.Equal(value, o.read[key]) {
			out.set(key, value)
		}
	}
	return out.MarshalJSON()
}
