// Prints the median microseconds that macaroon.v2 takes to parse and verify the token on its input.
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"sort"
	"time"

	"gopkg.in/macaroon.v2"
)

func verify(token string, key []byte) error {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return err
	}
	var m macaroon.Macaroon
	if err := m.UnmarshalBinary(data); err != nil {
		return err
	}
	return m.Verify(key, func(string) error { return nil }, nil)
}

func main() {
	var input struct {
		Token string
		Key   []byte
	}
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		log.Fatal(err)
	}
	times := make([]float64, 5000)
	for i := range times {
		start := time.Now()
		if err := verify(input.Token, input.Key); err != nil {
			log.Fatal(err)
		}
		times[i] = time.Since(start).Seconds() * 1e6
	}
	sort.Float64s(times)
	fmt.Printf("{\"Go macaroon.v2\": %f}\n", times[len(times)/2])
}
