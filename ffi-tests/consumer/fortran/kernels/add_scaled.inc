total = total + factor * value
