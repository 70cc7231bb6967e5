package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/midwatch/midwatch/memory"
)

func Example() {
	ctx := context.Background()
	store := memory.New()
	shop := memory.Project("shop")

	for _, e := range []memory.Entry{
		{Type: memory.Procedural, Content: "Run the migrations before deploying", Importance: 0.8},
		{Type: memory.Episodic, Content: "Friday's deployment was rolled back"},
		{Type: memory.Semantic, Content: "Prices are stored in cents", Tags: []string{"billing"}},
	} {
		if _, err := store.Remember(ctx, shop, e); err != nil {
			log.Fatal(err)
		}
	}

	matches, err := store.Recall(ctx, shop, memory.Query{Text: "How do I deploy a migration?"})
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range matches {
		fmt.Printf("%.2f %s\n", m.Relevance, m.Content)
	}
	// Output:
	// 1.00 Run the migrations before deploying
	// 0.40 Friday's deployment was rolled back
}

func ExampleTopology_Partition() {
	for _, topology := range []memory.Topology{memory.Single, memory.Shared} {
		fmt.Println(topology.Partition("5f1c", "shop"))
	}
	// Output:
	// session:"5f1c" <nil>
	// project:"shop" <nil>
}
