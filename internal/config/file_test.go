package config

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

func TestSpellingsOfOneFile(t *testing.T) {
	const plain = "[task]\nattempts = 1000\ncheck = [\"make café\"]\n"
	utf16 := func(order unicode.Endianness) string {
		s, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		check(t, err)
		return s
	}
	for name, content := range map[string]string{
		"plain":           plain,
		"byte-order mark": "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"inline table":    "\ntask = {attempts = 1000, check = ['make café']}",
		"dotted keys":     "task.check = 'make café'\n\"task\" . attempts = +1_000",
		"comments":        "[task] # mine\nattempts = '1000' # many\ncheck = [\n  # first\n  \"make caf\\u00e9\", # last\n]",
		"largest allowed": plain + strings.Repeat("#", int(maxFileSize)-len(plain)),
	} {
		t.Run(name, func(t *testing.T) {
			c := layers{user: content}.mustLoad(t)
			wantValue(t, c, "task.attempts", "1000")
			wantValue(t, c, "task.check", `["make café"]`)
			if where := c.Source("task.attempts").Where; !strings.HasSuffix(where, ":2") {
				t.Errorf("attempts is from %s, want line 2", where)
			}
		})
	}
}

func TestAFileWithNoSizeIsNotCutShort(t *testing.T) {
	_, err := Load(nil, proc.Env{EnvFile + "=/dev/zero"}, "")
	if err == nil || !strings.Contains(err.Error(), "is over 1MiB") {
		t.Errorf("got %v", err)
	}
}

func TestPrintedSettingsReadBack(t *testing.T) {
	printed := func(c *Config) (file string) {
		for _, e := range c.Entries() {
			file += fmt.Sprintf("%s = %s\n", e.Key, Literal(e.Value))
		}
		return file
	}
	first := printed(layers{flags: Flags{"check": {`grep "a\b" é`, "one\ntwo"}, "idle": {"1.5d"}, "max_memory": {"1.5GB"}}}.mustLoad(t))
	if second := printed(layers{user: first}.mustLoad(t)); second != first {
		t.Errorf("printed:\n%s\nread back:\n%s", first, second)
	}
}

func TestOddInputIsReadOrRefused(t *testing.T) {
	const sample = `[ task ] \n idle = "1m" \n check = [ "a" , 'b' ] \n [ agents . a ] \n command = "x" \n [ host ] \n max_runs = 2`
	odd := []string{
		"", "\n", "\r", "[", "]", "[]", "{}", "{a=1}", `""`, "'''", ".", "=", "#",
		"\x00", "\xc2", "\u00a0", "\xff\xfe", "nan", "1979-05-27", "agents", "task",
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		words := strings.Split(strings.ReplaceAll(sample, `\n`, "\n"), " ")
		for range 1 + random.IntN(2) {
			i := random.IntN(len(words))
			words = slices.Replace(words, i, i+random.IntN(2), odd[random.IntN(len(odd))])
		}
		file := strings.Join(words, " ")
		_, err := layers{user: file}.load(t)
		if err != nil && (!fleet.Invalid.Of(err) || !strings.Contains(err.Error(), "user.toml")) {
			t.Fatalf("%q gave an error that does not blame the file: %v", file, err)
		}
	}
}
