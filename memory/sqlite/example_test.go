package sqlite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/memory/sqlite"
)

func Example() {
	dir, err := os.MkdirTemp("", "memory")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	path := filepath.Join(dir, "memory.db")
	shop := memory.Project("shop")

	writer, err := sqlite.Open(ctx, path)
	if err != nil {
		panic(err)
	}
	defer writer.Close()
	if _, err := writer.Remember(ctx, shop, memory.Entry{Content: "Prices are stored in cents"}); err != nil {
		panic(err)
	}

	// Another agent opens the same file, by the back end's name in its settings.
	reader, err := memory.Open(ctx, "cognitive", path)
	if err != nil {
		panic(err)
	}
	defer reader.Close()
	matches, err := reader.Recall(ctx, shop, memory.Query{Text: "price"})
	if err != nil {
		panic(err)
	}
	fmt.Println(matches[0].Content)
	// Output: Prices are stored in cents
}
