package notify

import (
	"context"

	"github.com/midwatch/midwatch/internal/config"
)

func webhook(c config.Webhook) (sender, error) {
	address, err := config.ParseAddress(c.URL)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, n note) error {
		answer, err := postJSON(ctx, endpoint{url: address}, n)
		if err != nil {
			return err
		}
		return answer.err()
	}, nil
}
