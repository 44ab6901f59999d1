"""The review app. It presents what adpu computes, and computes no figure of its own."""
