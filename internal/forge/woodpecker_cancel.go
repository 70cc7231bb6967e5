package forge

import (
	"context"
	"fmt"
	"net/http"
)

// Cancel stops a pipeline that has not ended.
func (w *Woodpecker) Cancel(ctx context.Context, number int) error {
	path, err := w.path(ctx)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("%s%s/%d/cancel", w.server.url, path, number), nil)
	if err != nil {
		return w.server.explain(err)
	}
	resp, err := w.server.client().Do(req) // Not call: the answer is empty.
	if err != nil {
		return w.server.explain(err)
	}
	return resp.Body.Close()
}
