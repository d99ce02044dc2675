// A client on a2a-go 2.x, which speaks A2A 1.0.

package main

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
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
	transports := map[string]a2aclient.FactoryOption{
		"JSONRPC":   a2aclient.WithJSONRPCTransport(httpClient),
		"HTTP+JSON": a2aclient.WithRESTTransport(httpClient),
	}
	client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transports[c.Binding])
	if err != nil {
		return err
	}
	switch c.Operation {
	case "card":
		return c.reply(card, nil)
	case "extended_card":
		return c.reply(call(c, client.GetExtendedAgentCard))
	case "send":
		result, err := call(c, client.SendMessage)
		return c.reply(a2a.StreamResponse{Event: result}, err)
	case "get":
		return c.reply(call(c, client.GetTask))
	case "cancel":
		return c.reply(call(c, client.CancelTask))
	case "stream":
		return relay(c, client.SendStreamingMessage(ctx, params[a2a.SendMessageRequest](c)))
	case "subscribe":
		return relay(c, client.SubscribeToTask(ctx, params[a2a.SubscribeToTaskRequest](c)))
	}
	return fmt.Errorf("unknown operation %q", c.Operation)
}

func relay(c *command, events iter.Seq2[a2a.Event, error]) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		c.emit("value", a2a.StreamResponse{Event: event})
	}
	return nil
}
