int count(int more) {
  static int total;
  return total += more;
}
