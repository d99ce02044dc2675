// A client on a2a-go 0.3, which has no HTTP+JSON transport.

package main

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/a2aclient"
	"github.com/a2aproject/a2a-go/a2aclient/agentcard"
)

var knownErrors = map[string]error{
	"TaskNotFoundError":         a2a.ErrTaskNotFound,
	"TaskNotCancelableError":    a2a.ErrTaskNotCancelable,
	"UnsupportedOperationError": a2a.ErrUnsupportedOperation,
}

func obey(c *command, httpClient *http.Client) error {
	ctx := context.Background()
	card, err := agentcard.NewResolver(httpClient).Resolve(ctx, c.URL)
	if err != nil {
		return err
	}
	transport := a2aclient.WithJSONRPCTransport(httpClient)
	client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transport)
	if err != nil {
		return err
	}
	switch c.Operation {
	case "card":
		return c.reply(card, nil)
	case "extended_card":
		return c.reply(client.GetAgentCard(ctx))
	case "send":
		return c.reply(call(c, client.SendMessage))
	case "get":
		return c.reply(call(c, client.GetTask))
	case "cancel":
		return c.reply(call(c, client.CancelTask))
	case "stream":
		return relay(c, client.SendStreamingMessage(ctx, params[a2a.MessageSendParams](c)))
	case "subscribe":
		return relay(c, client.ResubscribeToTask(ctx, params[a2a.TaskIDParams](c)))
	}
	return fmt.Errorf("unknown operation %q", c.Operation)
}

func relay(c *command, events iter.Seq2[a2a.Event, error]) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		c.emit("value", event)
	}
	return nil
}
